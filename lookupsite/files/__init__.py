"""Stored files, in a folder or on S3: uploads coming in and downloads going out."""
