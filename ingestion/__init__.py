"""Files through pipelines: runs, and what can be learnt from them."""
