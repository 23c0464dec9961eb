"""Raw messages, and the filter that judges them."""
