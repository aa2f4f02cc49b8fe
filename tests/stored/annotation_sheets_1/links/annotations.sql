BEGIN TRANSACTION;
CREATE TABLE events (
        number INTEGER PRIMARY KEY, item TEXT NOT NULL, annotator TEXT NOT NULL, action TEXT NOT NULL,
        label TEXT, note TEXT NOT NULL, undoes INTEGER, time INTEGER NOT NULL
    );
CREATE TABLE items (position INTEGER PRIMARY KEY, content TEXT NOT NULL);
INSERT INTO "items" VALUES(0,'{"id": "i73b00b062245a62d", "texts": ["name: kettle k0 | price: 1", "name: steel kettle k0 | price: 1"], "fields": [["name", "kettle k0", "steel kettle k0"], ["price", "1", "1"]], "row": {"left_name": "kettle k0", "left_maker": "Acme", "left_price": "1", "right_title": "steel kettle k0", "right_brand": "Acme", "right_price": "1"}, "suggestions": [], "answer": "1", "hints": {"score": "0.826"}, "doubt": -0.32609810819436913}');
INSERT INTO "items" VALUES(1,'{"id": "i2e68cfefd6d2977f", "texts": ["name: kettle k1 | price: 1", "name: steel kettle k1 | price: 1"], "fields": [["name", "kettle k1", "steel kettle k1"], ["price", "1", "1"]], "row": {"left_name": "kettle k1", "left_maker": "Acme", "left_price": "1", "right_title": "steel kettle k1", "right_brand": "Acme", "right_price": "1"}, "suggestions": [], "answer": "1", "hints": {"score": "0.826"}, "doubt": -0.32609810819436913}');
INSERT INTO "items" VALUES(2,'{"id": "i8d2b5cbf5870ad47", "texts": ["name: kettle k2 | price: 1", "name: steel kettle k2 | price: 1"], "fields": [["name", "kettle k2", "steel kettle k2"], ["price", "1", "1"]], "row": {"left_name": "kettle k2", "left_maker": "Acme", "left_price": "1", "right_title": "steel kettle k2", "right_brand": "Acme", "right_price": "1"}, "suggestions": [], "answer": "1", "hints": {"score": "0.826"}, "doubt": -0.32609810819436913}');
CREATE TABLE task (revision INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT NOT NULL);
INSERT INTO "task" VALUES(1,'{"name": "joined.csv", "kind": "links", "purpose": "review", "columns": ["left_name", "left_maker", "left_price", "right_title", "right_brand", "right_price"], "classes": [], "entries": [], "suggested_by": "", "sample": null}');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('task',1);
COMMIT;
PRAGMA user_version = 1;
