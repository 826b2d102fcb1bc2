"""The placement rules, one module each. No I/O."""
