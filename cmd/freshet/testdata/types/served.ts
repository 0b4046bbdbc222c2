import type { Queries } from "./queries";

export const served: { [N in keyof Queries]: { params: Queries[N]["params"]; rows: Queries[N]["row"][] } } = {
  "Post": { params: {"id":1}, rows: [{"number":1,"id":1,"author_id":1,"editor_id":2,"parent":null,"title":"First","score":1.5,"price":9.99,"draft":0,"created":"2020-01-01 10:00:00","meta":"{\"a\":[1]}","other":{"$blob":"01"}}] },
  "Page": { params: {"draft":0,"from_score":1,"to_score":2.5,"4":"F","limit":5,"offset":0}, rows: [{"id":1,"title":"First"}] },
  "Lists": { params: {"ids":[2],"names":"Cy","bios":["Writes"],"photo":null}, rows: [{"id":1},{"id":2}] },
  "NotIn": { params: {"bios":[]}, rows: [{"bio":"Writes"},{"bio":null}] },
  "Echo": { params: {"anything":1.5,"count":2}, rows: [{"value":1.5,"next":3,"label":"none"}] },
  "OuterJoins": { params: {}, rows: [{"id":1,"id:1":1,"author":"Ann","editor":"Bo","either":"Bo","line":null},{"id":2,"id:1":1,"author":"Ann","editor":null,"either":"Ann","line":"by Ann"}] },
  "FullJoin": { params: {}, rows: [{"id":1,"post":1},{"id":2,"post":null},{"id":null,"post":7}] },
  "Narrowed": { params: {}, rows: [{"bio":"Writes","title":"First","meta":"{\"a\":[1]}"},{"bio":"Writes","title":"[2]","meta":null}] },
  "Totals": { params: {}, rows: [{"count(*)":0,"sum":null,"total":0.0,"last":null,"bare":null,"ids":0}] },
  "Groups": { params: {}, rows: [{"author_id":1,"mean":1.75,"cheapest":9.99,"titles":"First,[2]","none":null}] },
  "Subqueries": { params: {}, rows: [{"posts":2,"title":"First","edits":0,"half":0,"ratio":null,"loud":"ANN","length":6,"day":null,"word":"one","mixed":"one"},{"posts":0,"title":null,"edits":1,"half":1,"ratio":2,"loud":"BO","length":null,"day":null,"word":null,"mixed":2}] },
  "Nested": { params: {}, rows: [{"id":1,"posts":[{"id":1,"price":9.99,"tags":["go"],"editor":{"name":"Bo"},"quoted":"{\"id\":1}"},{"id":2,"price":null,"tags":[],"editor":null,"quoted":"{\"id\":2}"}]},{"id":2,"posts":[]}] },
  "NestedByJoin": { params: {}, rows: [{"posts":[{"id":1,"title":"First"},{"id":2,"title":"[2]"}],"one":{"title":"First"},"next":[2,"Bo"]},{"posts":[],"one":null,"next":[]}] },
  "Documents": { params: {}, rows: [{"document":{"a":[1]},"part":[1],"scalar":"[1]","text":"{\"a\":1}"},{"document":null,"part":null,"scalar":null,"text":"{\"a\":1}"}] },
  "Windows": { params: {}, rows: [{"place":1,"before":null,"after":"[2]","running":1.5,"share":0.0,"half":1},{"place":2,"before":"First","after":"","running":3.5,"share":1.0,"half":2}] },
  "Compound": { params: {}, rows: [{"id":1,"name":"Ann"},{"id":2,"name":"Bo"},{"id":null,"name":1.5},{"id":null,"name":2.0}] },
  "Thread": { params: {}, rows: [{"id":2,"depth":0},{"id":1,"depth":1},{"id":null,"depth":2}] },
  "Search": { params: {"words":"word"}, rows: [{"rowid":1,"body":"one word","post":1,"snippet":"one word"}] },
  "Pragma": { params: {"table":"tag"}, rows: [{"name":"name"},{"name":"post"}] },
  "odd-names": { params: {"1":1}, rows: [{"a\"b\n*/":1,"__proto__":2,"水":3}] },
};
