/** The kinds of panel on the dashboard, each with one look. */
import * as common from '@grafana/grafana-foundation-sdk/common';
import { FieldColorBuilder, FieldColorModeId } from '@grafana/grafana-foundation-sdk/dashboard';
import { ThresholdsConfigBuilder, ThresholdsMode } from '@grafana/grafana-foundation-sdk/dashboard';
import { DataqueryBuilder, PromQueryFormat } from '@grafana/grafana-foundation-sdk/prometheus';
import { PanelBuilder as Stat } from '@grafana/grafana-foundation-sdk/stat';
import { PanelBuilder as Table } from '@grafana/grafana-foundation-sdk/table';
import { PanelBuilder as Graph } from '@grafana/grafana-foundation-sdk/timeseries';

export const DATASOURCE = { type: 'prometheus', uid: '${datasource}' };

export type Panel = Stat | Table | Graph;

interface About {
  title: string;
  description: string;
  unit?: string;
  /** Out of 24. */
  width?: number;
}

function query(expr: string, index = 0): DataqueryBuilder {
  return new DataqueryBuilder()
    .datasource(DATASOURCE)
    .expr(expr)
    .refId(String.fromCharCode(65 + index));
}

function described<Kind extends Panel>(panel: Kind, { title, description, unit = 'short', width = 8 }: About): Kind {
  panel.title(title).description(description).datasource(DATASOURCE).unit(unit).span(width).height(8);
  return panel;
}

/** One number, as it is now. It is green, and takes each colour in `from` at that value. */
export function stat(about: About, expr: string, from: { orange?: number; red?: number } = {}): Stat {
  const steps = [{ color: 'green', value: null }, ...Object.entries(from).map(([color, value]) => ({ color, value }))];
  return described(new Stat(), { width: 4, ...about })
    .height(4)
    .withTarget(query(expr).instant())
    .graphMode(common.BigValueGraphMode.None)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .colorScheme(new FieldColorBuilder().mode(FieldColorModeId.Thresholds))
    .thresholds(new ThresholdsConfigBuilder().mode(ThresholdsMode.Absolute).steps(steps));
}

/** `queries` are keyed by their legend. */
export function graph(about: About, queries: Record<string, string>): Graph {
  return described(new Graph(), about)
    .targets(Object.entries(queries).map(([legend, expr], index) => query(expr, index).range().legendFormat(legend)))
    .min(0)
    .fillOpacity(10)
    .showPoints(common.VisibilityMode.Never)
    .colorScheme(new FieldColorBuilder().mode(FieldColorModeId.PaletteClassic))
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    )
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).placement(common.LegendPlacement.Bottom));
}

/** A graph of the parts of a whole. */
export function stack(about: About, queries: Record<string, string>): Graph {
  return graph(about, queries)
    .fillOpacity(50)
    .stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal));
}

/** A row for each series. Its value is shown only if it has a `valueTitle`. */
export function table(about: About, expr: string, valueTitle?: string): Table {
  const options = { excludeByName: { Time: true, Value: !valueTitle }, renameByName: { Value: valueTitle } };
  return described(new Table(), about)
    .withTarget(query(expr).instant().format(PromQueryFormat.Table))
    .withTransformation({ id: 'organize', options });
}
