-- One text for SQLite and PostgreSQL: only TEXT and BIGINT. Times are Unix milliseconds.
-- `owner` is the signed-in user of a hosted service, and empty on a person's own computer.

-- The short number that stands for a folder inside a message id.
CREATE TABLE folders (
    owner TEXT NOT NULL,
    number BIGINT NOT NULL,
    mailbox TEXT NOT NULL,
    name TEXT NOT NULL,
    validity BIGINT NOT NULL,
    PRIMARY KEY (owner, number)
);

-- What each file reference names. `holder` is the message, so that a reference can follow a move.
CREATE TABLE file_refs (
    owner TEXT NOT NULL,
    handle TEXT NOT NULL,
    holder TEXT NOT NULL,
    detail TEXT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (owner, handle)
);
CREATE INDEX file_refs_by_holder ON file_refs (owner, holder);

-- The send record, which keeps one message from going twice.
CREATE TABLE sends (
    owner TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    message_id TEXT NOT NULL,
    status TEXT NOT NULL,
    started BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (owner, fingerprint)
);

-- Small facts that hold for a while: cursors, refusals over files, planted addresses.
CREATE TABLE memos (
    owner TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (owner, kind, subject)
);

-- Upload grants. `ticket` and `status_secret` are digests; `record` is the whole grant as JSON.
CREATE TABLE grants (
    id TEXT NOT NULL PRIMARY KEY,
    owner TEXT NOT NULL,
    version BIGINT NOT NULL,
    ticket TEXT NOT NULL,
    status_secret TEXT NOT NULL,
    record TEXT NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX grants_by_owner ON grants (owner, expires);
CREATE INDEX grants_by_ticket ON grants (ticket);
CREATE INDEX grants_by_status_secret ON grants (status_secret);

-- Download links, by the digest of their secret.
CREATE TABLE downloads (
    secret TEXT NOT NULL PRIMARY KEY,
    owner TEXT NOT NULL,
    record TEXT NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX downloads_by_expiry ON downloads (expires);

-- People who brought their own mailbox to a hosted service. `sealed` is its login, encrypted.
CREATE TABLE guests (
    owner TEXT NOT NULL PRIMARY KEY,
    sealed TEXT NOT NULL
);

-- What a user lets one app do. Its tokens work only while this row is there.
CREATE TABLE consents (
    id TEXT NOT NULL PRIMARY KEY,
    owner TEXT NOT NULL,
    detail TEXT NOT NULL,
    family TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX consents_by_owner ON consents (owner);
CREATE INDEX consents_by_family ON consents (family);

-- Tokens, codes, sessions and registered apps, by the digest of what is presented.
CREATE TABLE credentials (
    digest TEXT NOT NULL PRIMARY KEY,
    owner TEXT NOT NULL,
    record TEXT NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX credentials_by_owner ON credentials (owner);
CREATE INDEX credentials_by_expiry ON credentials (expires);

-- The counts behind rate limits.
CREATE TABLE attempts (
    subject TEXT NOT NULL PRIMARY KEY,
    count BIGINT NOT NULL,
    expires BIGINT NOT NULL
);

-- Each send, deletion and download on a hosted service, for its user to read.
CREATE TABLE deeds (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    detail TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX deeds_by_expiry ON deeds (expires);
