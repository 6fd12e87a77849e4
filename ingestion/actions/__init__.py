"""What users can do to runs. Pages, the API and the admin all call these."""
