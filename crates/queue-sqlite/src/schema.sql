CREATE TABLE messages (item INTEGER PRIMARY KEY, standing TEXT NOT NULL, message TEXT NOT NULL) STRICT;
CREATE TABLE ids (
    item INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    route TEXT NOT NULL,
    id TEXT NOT NULL,
    arrived INTEGER NOT NULL,
    outcome TEXT,
    UNIQUE (id, session, route)
) STRICT;
CREATE TABLE overrides (session TEXT, owner TEXT, overrides TEXT NOT NULL, PRIMARY KEY (session, owner)) STRICT, WITHOUT ROWID;
CREATE TABLE holds (session TEXT, held TEXT, PRIMARY KEY (session, held)) STRICT, WITHOUT ROWID;
