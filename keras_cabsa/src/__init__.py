"""The implementation. Import from the modules beside this folder, which are public."""
