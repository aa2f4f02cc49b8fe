BEGIN TRANSACTION;
CREATE TABLE events (
        number INTEGER PRIMARY KEY, item TEXT NOT NULL, annotator TEXT NOT NULL, action TEXT NOT NULL,
        label TEXT, note TEXT NOT NULL, undoes INTEGER, time INTEGER NOT NULL
    );
INSERT INTO "events" VALUES(1,'i5fe7b254b5621638','Li','label','','',NULL,1798514381);
INSERT INTO "events" VALUES(2,'i7369d4ef1e5ee6b9','Li','label','delivery','',NULL,1798514381);
INSERT INTO "events" VALUES(3,'icde98224646c3655','Li','label','修改地址','',NULL,1798514381);
INSERT INTO "events" VALUES(4,'ic4875b0ad79d646b','Li','label','refund','',NULL,1798514381);
INSERT INTO "events" VALUES(5,'i3c10f676e2339eed','Li','label','lost_card','',NULL,1798514381);
CREATE TABLE items (position INTEGER PRIMARY KEY, content TEXT NOT NULL);
INSERT INTO "items" VALUES(0,'{"id": "i5fe7b254b5621638", "texts": ["what is the weather"], "fields": [], "row": {"text": "what is the weather"}, "suggestions": ["delivery", "refund", "\u4fee\u6539\u5730\u5740", "lost_card"], "answer": "delivery", "hints": {"score": "0.131"}, "doubt": 0.0}');
INSERT INTO "items" VALUES(1,'{"id": "i7369d4ef1e5ee6b9", "texts": ["parcel tracking"], "fields": [], "row": {"text": "parcel tracking"}, "suggestions": ["delivery", "refund", "\u4fee\u6539\u5730\u5740", "lost_card"], "answer": "delivery", "hints": {"score": "0.18"}, "doubt": -0.049609288573265076}');
INSERT INTO "items" VALUES(2,'{"id": "icde98224646c3655", "texts": ["\u6536\u8d27\u5730\u5740\u5199\u9519\u4e86"], "fields": [], "row": {"text": "\u6536\u8d27\u5730\u5740\u5199\u9519\u4e86"}, "suggestions": ["\u4fee\u6539\u5730\u5740", "delivery", "refund", "lost_card"], "answer": "\u4fee\u6539\u5730\u5740", "hints": {"score": "0.192"}, "doubt": -0.0614287406206131}');
INSERT INTO "items" VALUES(3,'{"id": "ic4875b0ad79d646b", "texts": ["please refund my money"], "fields": [], "row": {"text": "please refund my money"}, "suggestions": ["refund", "lost_card", "delivery", "\u4fee\u6539\u5730\u5740"], "answer": "refund", "hints": {"score": "0.229"}, "doubt": -0.09784235060214996}');
INSERT INTO "items" VALUES(4,'{"id": "i3c10f676e2339eed", "texts": ["my card is lost"], "fields": [], "row": {"text": "my card is lost"}, "suggestions": ["lost_card", "delivery", "refund", "\u4fee\u6539\u5730\u5740"], "answer": "lost_card", "hints": {"score": "0.325"}, "doubt": -0.19411776959896088}');
CREATE TABLE task (revision INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT NOT NULL);
INSERT INTO "task" VALUES(1,'{"name": "log.jsonl", "kind": "queries", "purpose": "review", "columns": ["text"], "classes": [], "entries": [{"key": "lost_card", "texts": ["I lost my card", "my card was stolen", "someone took my card", "cannot find my card"], "answer": "About lost_card"}, {"key": "refund", "texts": ["I want a refund", "give me my money back", "refund this purchase", "how do refunds work"], "answer": "About refund"}, {"key": "delivery", "texts": ["where is my parcel", "track my parcel", "the parcel is late", "when does delivery come"], "answer": "About delivery"}, {"key": "\u4fee\u6539\u5730\u5740", "texts": ["\u6211\u8981\u6539\u6536\u8d27\u5730\u5740", "\u5730\u5740\u586b\u9519\u4e86", "\u80fd\u6362\u4e00\u4e2a\u5730\u5740\u5417", "\u6536\u8d27\u5730\u5740\u600e\u4e48\u4fee\u6539"], "answer": "About \u4fee\u6539\u5730\u5740"}], "suggested_by": "5858debf16087612", "sample": null}');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('task',1);
COMMIT;
PRAGMA user_version = 1;
