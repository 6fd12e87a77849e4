"""S3, through boto3. django-storages configures it, but its file objects read all at once."""
