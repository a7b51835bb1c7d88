-- Released migrations are checksummed: never edit this file, add another.

-- A row of `results` with encoding 3 is a bundle of short results, which its body lists. This finds them.
CREATE TABLE members (
    key bytea NOT NULL,
    -- The key of the row that holds it.
    bundle bytea NOT NULL,
    PRIMARY KEY (key, bundle)
);
