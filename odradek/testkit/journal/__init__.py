"""A bounded record of what clients asked and were told."""
