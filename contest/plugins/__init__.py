"""The user's own ideas: plug-ins, lists made elsewhere, and exports for models of their own."""
