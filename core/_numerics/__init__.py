"""General numerical routines: solvers, matrix multiplication and resampling."""
