"""What stands between `{{` and `}}`.

Jinja parses an expression and lends its filters. The tree is then walked here and never becomes Python code, so an
expression can reach nothing but JSON values, and all that it builds is counted.
"""
