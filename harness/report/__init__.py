"""Results as people see them: terminal tables, charts, the report and the viewer."""
