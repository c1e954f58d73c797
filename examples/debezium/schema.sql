CREATE TABLE outbox (
    id bigserial PRIMARY KEY,
    -- The event router chooses a topic by this column, and fails on a null.
    aggregatetype text NOT NULL DEFAULT 'event',
    key text,
    value text
);
