BEGIN TRANSACTION;
CREATE TABLE accounts (
	name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE queues (
	name TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	published_at DATETIME NOT NULL, 
	levels JSON NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "queues" VALUES('loans','20270104-153747-b47791','2027-01-04 15:37:50.826123','["north","south"]');
CREATE TABLE records (
	reference TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	status TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	"row" INTEGER NOT NULL, 
	copies INTEGER NOT NULL, 
	score DOUBLE NOT NULL, 
	id TEXT, 
	suggested TEXT, 
	"column" TEXT NOT NULL, 
	declared TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	reasons TEXT NOT NULL, 
	caution TEXT, 
	details JSON NOT NULL, 
	similar JSON NOT NULL, 
	"values" JSON NOT NULL, 
	PRIMARY KEY (reference), 
	FOREIGN KEY(queue) REFERENCES queues (name)
);
INSERT INTO "records" VALUES('f6c5c27f2238d3b2a277eb34','loans','6d488abeb19482b5','HxuGu/NZzZetiIQenhq95CbcZ4UlkFQWgwq/22hixiRyf1gLAw3TxcYeq7wd2cjo','confirmed','20270104-153747-b47791',18,1,-3.652,'L000017','north','branch','south','inconsistent','Declared "south", but looks like "north": arrears is 0.163 (usual for "south": -1.434 to -0.131).','','[{"feature":"arrears","value":"0.163","usual":"-1.434 to -0.131","usual_for_suggested":"0.177 to 1.594","bits":3.67,"position":{"value":0.163,"declared":[-1.434,-0.64,-0.131],"suggested":[0.177,0.77,1.594]}}]','[{"row":235,"id":"L000234","declared":"north","values":{"arrears":"0.161","debt":"-1.256"}},{"row":11,"id":"L000010","declared":"north","values":{"arrears":"0.202","debt":"-0.623"}},{"row":127,"id":"L000126","declared":"north","values":{"arrears":"0.123","debt":"-1.423"}}]','{"arrears":"0.163","debt":"-0.316"}');
INSERT INTO "records" VALUES('85e361201750eedc34f179bc','loans','6a81fb6ae921b262','HxuGu/NZzZetiIQenhq95E2ZLw4P9i5xgwq/23AnuFnTYiuPAw3TxXUeSQH7Dw7d','correct','20270104-153747-b47791',6,1,-3.993,'L000005','north','branch','south','inconsistent','Declared "south", but looks like "north": arrears is 0.199 (usual for "south": -1.434 to -0.131).','','[{"feature":"arrears","value":"0.199","usual":"-1.434 to -0.131","usual_for_suggested":"0.177 to 1.594","bits":4.72,"position":{"value":0.199,"declared":[-1.434,-0.64,-0.131],"suggested":[0.177,0.77,1.594]}}]','[{"row":11,"id":"L000010","declared":"north","values":{"arrears":"0.202","debt":"-0.623"}},{"row":65,"id":"L000064","declared":"north","values":{"arrears":"0.261","debt":"0.329"}},{"row":91,"id":"L000090","declared":"north","values":{"arrears":"0.294","debt":"-0.287"}}]','{"arrears":"0.199","debt":"0.362"}');
INSERT INTO "records" VALUES('56201b0b4ec57037aea62743','loans','081b8775754241d3','HxuGu4FcSlkBxWZRnhq95DheNKnnDtszgwq/22QqcS+bGDGFAw3TxTBgYGkBKk3z','open','20270104-153747-b47791',171,1,-4.629,'L000170','south','branch','north','inconsistent','Declared "north", but looks like "south": no single value sets it apart, only their combination.','','[]','[{"row":210,"id":"L000209","declared":"south","values":{"arrears":"-0.018","debt":"1.378"}},{"row":108,"id":"L000107","declared":"south","values":{"arrears":"-0.02","debt":"0.621"}},{"row":36,"id":"L000035","declared":"south","values":{"arrears":"-0.022","debt":"0.355"}}]','{"arrears":"0.053","debt":"1.067"}');
INSERT INTO "records" VALUES('0d52dc9ef3d171516a5d23d2','loans','dd146a7c5ccdcad6','HxuGu4FcSlkBxWZRnhq95JwkfX+AH3Udgwq/2ym9iEyJgwgrAw3TxfEeoZOuR8T0','open','20270104-153747-b47791',37,1,-4.679,'L000036','south','branch','north','inconsistent','Declared "north", but looks like "south": no single value sets it apart, only their combination.','','[]','[{"row":208,"id":"L000207","declared":"north","values":{"arrears":"0.107","debt":"-1.293"}},{"row":156,"id":"L000155","declared":"north","values":{"arrears":"0.089","debt":"-1.485"}},{"row":36,"id":"L000035","declared":"south","values":{"arrears":"-0.022","debt":"0.355"}}]','{"arrears":"0.035","debt":"-0.654"}');
CREATE TABLE review_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT review_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "review_version" VALUES('1');
CREATE TABLE sign_ins (
	token_hash TEXT NOT NULL, 
	account TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (token_hash), 
	FOREIGN KEY(account) REFERENCES accounts (name) ON DELETE CASCADE
);
CREATE TABLE tallies (
	queue TEXT NOT NULL, 
	declared TEXT NOT NULL, 
	status TEXT NOT NULL, 
	records INTEGER NOT NULL, 
	PRIMARY KEY (queue, declared, status), 
	FOREIGN KEY(queue) REFERENCES queues (name)
);
INSERT INTO "tallies" VALUES('loans','north','open',2);
INSERT INTO "tallies" VALUES('loans','south','open',0);
INSERT INTO "tallies" VALUES('loans','south','confirmed',1);
INSERT INTO "tallies" VALUES('loans','south','correct',1);
CREATE TABLE verdicts (
	number INTEGER NOT NULL, 
	reference TEXT NOT NULL, 
	verdict TEXT NOT NULL, 
	note TEXT NOT NULL, 
	inspector TEXT NOT NULL, 
	source TEXT NOT NULL, 
	true_category TEXT, 
	given_at DATETIME NOT NULL, 
	PRIMARY KEY (number), 
	FOREIGN KEY(reference) REFERENCES records (reference)
);
INSERT INTO "verdicts" VALUES(1,'f6c5c27f2238d3b2a277eb34','confirmed','Seen on site.','anna','form 1','north','2027-01-04 15:37:52.145153');
INSERT INTO "verdicts" VALUES(2,'85e361201750eedc34f179bc','correct','','anna','form 2',NULL,'2027-01-04 15:37:52.158002');
CREATE INDEX records_by_category ON records (queue, status, declared, score, reference);
CREATE INDEX records_by_id ON records (queue, id);
CREATE INDEX records_by_status ON records (queue, status, score, reference);
CREATE INDEX records_by_key ON records (queue, "key");
CREATE INDEX ix_verdicts_reference ON verdicts (reference);
CREATE TRIGGER verdicts_refuse_update BEFORE UPDATE ON verdicts BEGIN SELECT RAISE(ABORT, 'verdicts are append-only'); END;
CREATE TRIGGER verdicts_refuse_delete BEFORE DELETE ON verdicts BEGIN SELECT RAISE(ABORT, 'verdicts are append-only'); END;
COMMIT;
