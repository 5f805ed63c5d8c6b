-- A guest's login belongs to each consent, and goes with it. It is encrypted under the owner's id.
ALTER TABLE consents ADD COLUMN login TEXT NOT NULL DEFAULT '';
UPDATE consents SET login = COALESCE((SELECT sealed FROM guests WHERE guests.owner = consents.owner), '');
CREATE INDEX consents_by_expiry ON consents (expires);

-- The digests by which a sign-in finds a guest. Those of earlier guests are made from `guests` by
-- the first service that has the key, which then deletes the row. Nothing adds to `guests` now.
CREATE TABLE identities (
    digest TEXT NOT NULL,
    owner TEXT NOT NULL,
    PRIMARY KEY (digest, owner)
);
CREATE INDEX identities_by_owner ON identities (owner);

-- Users who were erased lately. Triggers refuse new rows of theirs, from calls still in flight.
CREATE TABLE erased (
    id TEXT NOT NULL PRIMARY KEY,
    expires BIGINT NOT NULL
);
