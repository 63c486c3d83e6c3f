"""Each operation as a value: its arguments, its route, who may ask it and what it answers.

The server's routes, the OpenAPI document and both of the client's transports are made from these.
"""
