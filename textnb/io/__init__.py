"""Records in and out, and the model file. Nothing here knows an estimator."""
