"""cat_scan's view of a whole series: fixed features, and learners that cross-validate cheaply."""
