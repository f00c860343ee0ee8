"""Regular expressions in RE2's syntax, matched in linear time. Kafka uses the library RE2/J for this.

With Python's own engine, one pattern such as `(a+)+b` would stall every client. RE2's bindings have no wheels for many
systems, and the other linear engines read another syntax.
"""
