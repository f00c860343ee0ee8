import { change, query } from "../api.js";
import { h, link } from "../dom.js";
import { count, counted, time } from "../format.js";
import { controlButton, filterField, listing, search } from "../forms.js";
import { live } from "../live.js";
import { assignment, badge, missingCoordinators, pager, paragraph, table, warning } from "../widgets.js";

const LOSS = "No read_committed consumer will ever get its records. This cannot be undone.";

const abortOpen = ({ transactional_id, transaction_start_time_ms: started }) => ({
  title: `Abort the transaction of ${transactional_id}?`, action: "Abort", destroys: true,
  content: paragraph(`Its producer is fenced. ${LOSS}`),
  submit: () => change("abort-open", { transactional_id, started }).then(() => `Aborted the transaction of ${transactional_id}.`),
});

const abortHanging = ({ topic, partition, transaction: { first_offset } }) => ({
  title: `Abort the transaction that hangs in ${topic}-${partition}?`, action: "Abort", destroys: true,
  content: paragraph(LOSS),
  submit: () => change("abort-hanging", { topic, partition, first_offset }).then(() => `Aborted the transaction in ${topic}-${partition}.`),
});

const open = (view, { rows, missing }) => table(rows, {
  "Transactional id": (one) => one.transactional_id,
  State: (one) => badge(one.transaction_state, "warn"),
  Started: (one) => time(one.transaction_start_time_ms),
  Partitions: (one) => assignment(one.topics.map((each) => [each.topic, each.partitions])),
  "#Producer": (one) => one.producer_id,
  "#Epoch": (one) => one.producer_epoch,
  "#Timeout": (one) => `${count(one.transaction_timeout_ms / 1000)} s`,
  "#Actions": (one) => one.transaction_state === "Ongoing" && controlButton(view, "Abort", () => abortOpen(one), `Abort ${one.transactional_id}`),
}, missing.length ? "The coordinators that are available have none." : view.parameters.filter ? "No open transaction matches." : "No transaction is open.");

const hanging = (view, { hanging: rows, hanging_count: total }) => [
  h("h2", null, `Hanging: ${total > rows.length ? `the first ${rows.length} of ` : ""}${count(total)}`),
  h("p.quiet", null, "No coordinator knows these, so no timeout will end them. They hold back read_committed consumers until they are aborted."),
  table(rows, {
    Partition: ({ topic, partition, transaction }) => link(`${topic}-${partition}`, "records", { topic, partition, from: "offset", at: transaction.first_offset }),
    "Last write": (one) => time(one.transaction.last_timestamp),
    "#From offset": (one) => count(one.transaction.first_offset),
    "#Producer": (one) => one.transaction.producer_id,
    "#Epoch": (one) => one.transaction.producer_epoch,
    "#Actions": (one) => controlButton(view, "Abort", () => abortHanging(one), `Abort in ${one.topic}-${one.partition} from ${one.transaction.first_offset}`),
  }),
];

export const transactions = (view) => [
  h("h1", null, "Open transactions"),
  search(view, filterField(view, "Part of a transactional id")),
  live(view, () => query("transactions", listing(view)), (page) => [
    missingCoordinators("transactions", "__transaction_state", page.missing),
    page.unread_partitions > 0 && warning("A transaction may hang unseen in ", link(counted(page.unread_partitions, "partition"), "partitions", { only: "offline" }), " that cannot be read."),
    open(view, page),
    pager(view, page),
    page.hanging_count > 0 && hanging(view, page),
  ]),
];
