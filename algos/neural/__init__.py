"""The transformer. PyTorch is imported only when it is fitted or asked."""
