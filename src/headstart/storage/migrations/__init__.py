"""All that is known of older files and databases."""
