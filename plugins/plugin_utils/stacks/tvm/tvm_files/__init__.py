"""What TVM's builds compile and run. Nothing here is imported on the controller."""
