"""Work on whole tables of any size, in bounded memory. Nothing here uses Django."""
