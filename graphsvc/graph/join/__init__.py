"""The one home for joining the names that different sources give a part."""
