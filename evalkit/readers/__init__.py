"""Files and in-memory values to named columns, and columns to Predictions or a Dataset."""
