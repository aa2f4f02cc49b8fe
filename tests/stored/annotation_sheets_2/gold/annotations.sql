BEGIN TRANSACTION;
CREATE TABLE events (
        number INTEGER PRIMARY KEY, item TEXT NOT NULL, annotator TEXT NOT NULL, action TEXT NOT NULL,
        label TEXT, note TEXT NOT NULL, undoes INTEGER, time INTEGER NOT NULL
    , source TEXT, seen INTEGER);
INSERT INTO "events" VALUES(1,'ia3e05ca22f0c9070','Li','label','1','',NULL,1798891246,'s79dd33db0da91638',NULL);
INSERT INTO "events" VALUES(2,'i14a6b6a5eaf555c3','Li','label','1','',NULL,1798891246,'s79dd33db0da91638',NULL);
INSERT INTO "events" VALUES(3,'i128e4ab632c52595','Li','label','1','',NULL,1798891246,'s79dd33db0da91638',NULL);
INSERT INTO "events" VALUES(4,'i26732081f5522ae5','Li','label','1','',NULL,1798891246,'s79dd33db0da91638',NULL);
INSERT INTO "events" VALUES(5,'ia3e05ca22f0c9070','Wang','label','0','',NULL,1798891246,'s9b7b8ff763bf9a61',NULL);
INSERT INTO "events" VALUES(6,'i5117b0ccc37d4844','Wang','label','0','',NULL,1798891246,'s9b7b8ff763bf9a61',NULL);
INSERT INTO "events" VALUES(7,'ic28cbef4d8ccc136','Wang','label','0','',NULL,1798891246,'s9b7b8ff763bf9a61',NULL);
INSERT INTO "events" VALUES(8,'id9b5731a83394fe9','Wang','label','0','',NULL,1798891246,'s9b7b8ff763bf9a61',NULL);
INSERT INTO "events" VALUES(9,'ia3e05ca22f0c9070','Qian','settle','1','',NULL,1798891247,'se3118952b15834c3',8);
INSERT INTO "events" VALUES(10,'i26732081f5522ae5','Li','undo',NULL,'',4,1798891247,'',NULL);
INSERT INTO "events" VALUES(11,'i26732081f5522ae5','Li','label','0','',NULL,1798891247,'',NULL);
INSERT INTO "events" VALUES(12,'ia3e05ca22f0c9070','Qian','undo',NULL,'',9,1798891247,'',NULL);
INSERT INTO "events" VALUES(13,'ia3e05ca22f0c9070','Qian','settle','0','',NULL,1798891247,'',12);
CREATE TABLE items (position INTEGER PRIMARY KEY, content TEXT NOT NULL);
INSERT INTO "items" VALUES(0,'{"id": "ia3e05ca22f0c9070", "texts": ["kettle x6y", "a kettle x6y"], "fields": [], "row": {"n": 6, "text_a": "kettle x6y", "text_b": "a kettle x6y"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
INSERT INTO "items" VALUES(1,'{"id": "i396b2717deee07c4", "texts": ["kettle x11y", "sofa 87109"], "fields": [], "row": {"n": 11, "text_a": "kettle x11y", "text_b": "sofa 87109"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
INSERT INTO "items" VALUES(2,'{"id": "i14a6b6a5eaf555c3", "texts": ["kettle x0y", "a kettle x0y"], "fields": [], "row": {"n": 0, "text_a": "kettle x0y", "text_b": "a kettle x0y"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
INSERT INTO "items" VALUES(3,'{"id": "i5117b0ccc37d4844", "texts": ["kettle x4y", "a kettle x4y"], "fields": [], "row": {"n": 4, "text_a": "kettle x4y", "text_b": "a kettle x4y"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
INSERT INTO "items" VALUES(4,'{"id": "i1f223a59a273355a", "texts": ["kettle x7y", "sofa 55433"], "fields": [], "row": {"n": 7, "text_a": "kettle x7y", "text_b": "sofa 55433"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
INSERT INTO "items" VALUES(5,'{"id": "i128e4ab632c52595", "texts": ["kettle x3y", "sofa 23757"], "fields": [], "row": {"n": 3, "text_a": "kettle x3y", "text_b": "sofa 23757"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
INSERT INTO "items" VALUES(6,'{"id": "ic28cbef4d8ccc136", "texts": ["kettle x2y", "a kettle x2y"], "fields": [], "row": {"n": 2, "text_a": "kettle x2y", "text_b": "a kettle x2y"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
INSERT INTO "items" VALUES(7,'{"id": "if6a7f72e78d3db9e", "texts": ["kettle x10y", "a kettle x10y"], "fields": [], "row": {"n": 10, "text_a": "kettle x10y", "text_b": "a kettle x10y"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
INSERT INTO "items" VALUES(8,'{"id": "i26732081f5522ae5", "texts": ["kettle x5y", "sofa 39595"], "fields": [], "row": {"n": 5, "text_a": "kettle x5y", "text_b": "sofa 39595"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
INSERT INTO "items" VALUES(9,'{"id": "id9b5731a83394fe9", "texts": ["kettle x8y", "a kettle x8y"], "fields": [], "row": {"n": 8, "text_a": "kettle x8y", "text_b": "a kettle x8y"}, "suggestions": [], "answer": null, "hints": {}, "doubt": 0.0, "earlier_fields": []}');
CREATE TABLE sheets (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, content TEXT NOT NULL
    );
INSERT INTO "sheets" VALUES(3,'s93ddb7fb7cd9db25','{"id": "s93ddb7fb7cd9db25", "annotator": "Zhao", "items": ["i396b2717deee07c4", "i1f223a59a273355a", "if6a7f72e78d3db9e"], "seen": 0, "copies": {}, "counted": {}}');
INSERT INTO "sheets" VALUES(4,'s79dd33db0da91638','{"id": "s79dd33db0da91638", "annotator": "Li", "items": ["ia3e05ca22f0c9070", "i14a6b6a5eaf555c3", "i128e4ab632c52595", "i26732081f5522ae5"], "seen": 0, "copies": {"/out/sheet-Li.xlsx": {"ia3e05ca22f0c9070 Li": ["1", "", "yes"], "i14a6b6a5eaf555c3 Li": ["1", "", "yes"], "i128e4ab632c52595 Li": ["1", "", "yes"], "i26732081f5522ae5 Li": ["1", "", "yes"]}}, "counted": {"ia3e05ca22f0c9070 Li": ["1", "", "yes"], "i14a6b6a5eaf555c3 Li": ["1", "", "yes"], "i128e4ab632c52595 Li": ["1", "", "yes"], "i26732081f5522ae5 Li": ["1", "", "yes"]}}');
INSERT INTO "sheets" VALUES(5,'s9b7b8ff763bf9a61','{"id": "s9b7b8ff763bf9a61", "annotator": "Wang", "items": ["ia3e05ca22f0c9070", "i5117b0ccc37d4844", "ic28cbef4d8ccc136", "id9b5731a83394fe9"], "seen": 0, "copies": {"/out/sheet-Wang.xlsx": {"ia3e05ca22f0c9070 Wang": ["0", "", "no"], "i5117b0ccc37d4844 Wang": ["0", "", "no"], "ic28cbef4d8ccc136 Wang": ["0", "", "no"], "id9b5731a83394fe9 Wang": ["0", "", "no"]}}, "counted": {"ia3e05ca22f0c9070 Wang": ["0", "", "no"], "i5117b0ccc37d4844 Wang": ["0", "", "no"], "ic28cbef4d8ccc136 Wang": ["0", "", "no"], "id9b5731a83394fe9 Wang": ["0", "", "no"]}}');
INSERT INTO "sheets" VALUES(6,'se9c2a048fc7cb069','{"id": "se9c2a048fc7cb069", "annotator": "Qian", "items": ["if6a7f72e78d3db9e", "i1f223a59a273355a", "i396b2717deee07c4"], "seen": 8, "copies": {}, "counted": {}}');
INSERT INTO "sheets" VALUES(8,'se3118952b15834c3','{"id": "se3118952b15834c3", "annotator": "Qian", "items": [], "seen": 8, "copies": {"/out/conflicts.xlsx": {"ia3e05ca22f0c9070 Qian": ["1", "", "yes"]}}, "counted": {"ia3e05ca22f0c9070 Qian": ["1", "", "yes"]}}');
CREATE TABLE task (revision INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT NOT NULL);
INSERT INTO "task" VALUES(3,'{"name": "pool.jsonl", "kind": "pairs", "purpose": "gold", "columns": ["n", "text_a", "text_b"], "classes": [], "entries": [], "suggested_by": "", "sample": {"draws": [["ia3e05ca22f0c9070", "test", 0, 0.9396280337408376], ["i396b2717deee07c4", "dev", 0, 0.0], ["i14a6b6a5eaf555c3", "test", 0, 0.9351901251121306], ["i5117b0ccc37d4844", "dev", 0, 0.9396280337408376], ["i1f223a59a273355a", "test", 0, 0.0], ["i128e4ab632c52595", "dev", 0, 0.0], ["ic28cbef4d8ccc136", "test", 0, 0.9396280337408376], ["if6a7f72e78d3db9e", "dev", 0, 0.9446542000882323], ["i26732081f5522ae5", "test", 0, 0.0], ["id9b5731a83394fe9", "dev", 0, 0.9396280337408376], ["ifcd6049cd3de01df", "test", 0, 0.0], ["if1fbf9d434fde2da", "dev", 0, 0.0]], "population": 12, "stratum_sizes": [], "scored_by": "tfidf"}, "text_columns": ["text_a", "text_b"], "label_column": null, "flags": {"sample": 10, "overlap": 0.1, "readings": {"pool.jsonl": {"columns": {}, "digest": "417c059c96b7f856ca9bf14f049c3153be6a9cca7ada2c9a4920038dc22b9810", "catalogue": "", "has_matcher": false, "has_tables": false}}}}');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('task',3);
INSERT INTO "sqlite_sequence" VALUES('sheets',8);
COMMIT;
PRAGMA user_version = 2;
