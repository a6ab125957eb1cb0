import { writeFileSync } from 'node:fs';
import { DASHBOARD_FILES, dashboardJson } from './dashboard.ts';

const json = dashboardJson();
for (const file of DASHBOARD_FILES) writeFileSync(file, json);
