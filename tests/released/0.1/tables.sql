CREATE TABLE ways (id int PRIMARY KEY, geom geometry(LineString, 25833)) PARTITION BY RANGE (id);
CREATE TABLE first_ways PARTITION OF ways FOR VALUES FROM (0) TO (10);
INSERT INTO ways VALUES (1, 'LINESTRING(499990 5800000,500010 5800000)');
CREATE TABLE zones (zone text PRIMARY KEY, tags jsonb, geom geometry(Polygon, 4326));
CREATE INDEX ON zones USING gist (geom);
INSERT INTO zones VALUES ('east', '{}', 'POLYGON((14 52,16 52,16 53,14 53,14 52))');
