"""The model card's figures. Each publisher's captures are scored by models that were made without that publisher."""
