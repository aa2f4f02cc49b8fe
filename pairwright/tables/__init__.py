"""Files and DataFrames: their formats, columns, ids and labels, and the results that pairwright writes."""
