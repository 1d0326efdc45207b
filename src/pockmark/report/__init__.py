"""Results for people: a table, CSV files and photos with their marks drawn."""
