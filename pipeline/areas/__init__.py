"""Areas from a map: tables, sampling plans, estimates with intervals, and the workbook."""
