"""The local page on which a person views, labels and corrects trials."""
