"""Can an explanation be trusted? Measures of methods, and studies with people."""
