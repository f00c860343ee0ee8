"""The transaction coordinator: a two-phase commit whose decisions are records in `__transaction_state` (KIP-98).

There are two protocols. In the older one a producer keeps its epoch from one transaction to the next. In
`transaction.version` 2 (KIP-890) every commit and abort bumps the epoch, so that each transaction has an identity of
its own and a delayed request cannot land in the next one.
"""
