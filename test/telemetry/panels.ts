import { projectFile } from '../support/project.ts';

/** The panels of the shipped dashboard, without the rows. */
export function dashboardPanels() {
  return JSON.parse(projectFile('deploy/grafana-dashboard.json')).panels.filter(({ type }) => type !== 'row');
}
