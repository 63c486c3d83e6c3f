"""One model turn, at any provider. Model libraries are imported at the first turn that needs them."""
