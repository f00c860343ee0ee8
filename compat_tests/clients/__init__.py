"""One small program for each Kafka client. All take the same orders, so that one test serves every client.

A program is run as `PROGRAM VERB JOB`, where JOB is a JSON file. It prints its results as JSON, one to a line, and ends
with a status other than 0 on any error that its library hands to it. Every job has `bootstrap`,
unless KAFKA_BOOTSTRAP_SERVERS gives it.

produce     Send `records`, pairs of key and value, to each topic of `codecs`, compressed as that map says.
consume     Read `topics` from the start as a member of `group`, committed records only. Print `topic`, `partition`,
            `offset`, `key` and `value` of each. After `count` records, commit and leave; with no count, never stop.
send        The two verbs of `odradek grade`, whose contract is in docs/grading.md. They outlive the errors that
receive     their library calls passing.
transform   As a member of `group`, copy `source` to `sink` with the values in upper case, never stopping. Records and
            offsets go into transactions under `transactional_id`. Every third is aborted, and its records sent again.
follow      Like consume, but of one `topic` and outside any group. confluent-kafka only.
work        As a member of the share group `group`, read `topic`, never stopping, and outlive errors that pass. Each key
            is an order: accept, reject, release, or release-once. For each poll print `got`, the offset, delivery
            count and acknowledge type of each record, and `since`, a time in ms before they can have been fetched.
            Acknowledge after `pause_ms`, and print the time as `confirmed` if the broker agrees. The share consumers
            of confluent-kafka, Java and franz-go only.
administer  Create `new_topic` (3 partitions, compacted), grow `topic` to 8 partitions and set its retention.ms to
            7200000, and delete `old_topic` and `old_group`.
describe    Print `brokers` (a count), `topics`, `groups`, the `partitions` and `retention_ms` of `topic`, and the sum
            of the offsets that `group` has `committed` in it.

Java, kcat and the Python clients also take `config`, for every connection, and `consumer_config`, both in the library's
own setting names. The Go and Node programs each build their settings in one function, and franz-go takes
`group.protocol`, `client.id` and `session.timeout.ms` from `consumer_config`. A client's defaults stand wherever the
job allows it: they are what is being tested.
"""
