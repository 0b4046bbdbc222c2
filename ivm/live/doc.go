// Package live serves views as Server-Sent Events: the result, then a JSON Patch for each change. It also
// serves the browser module that follows them.
//
// The application names the queries and supplies their arguments, so a client never sends SQL. Under
// whatever path the [Handler] is mounted, it answers:
//
//	Board?project=7                          one view
//	?view=Board%3Fproject%3D7&view=Totals    several, which change together
//	?stream=ID&first=2&view=Mine&close=0     a change to the views of such a stream
//	client.js, client.d.ts                   the browser module, and its types
//
// Since a view can be asked for in two ways, decide who may see it in its [Query]'s Args, not by its path.
//
// # Events
//
// Each event is one line of JSON: {"rows": [...]} at first and after an error, {"patch": [...]} for a change, or
// {"error": "...", "status": 500} while the view has no result. A refused request has the last as its body. An event's
// id is the version that it shows, which counts within one server process.
//
// # Several views on one stream
//
// Leave the name out of the path, and give each view as a view parameter, with its own query string escaped. Views are
// numbered from 0 in the order of asking. An event has a member for each view with news, all at one version:
//
//	{"0": {"patch": [...]}, "1": {"patch": [...]}}
//
// A view that is refused does not stop the others. If one could not be opened for a fault of the server's, the stream
// ends at the next heartbeat, so that the client asks again.
//
// Such a stream begins with the comment ": stream ID". A request with that ID changes its views, and is answered with
// status 204. Their first news comes on the stream, and reflects every commit that had finished. Parameters that are
// too many for a URL may be the body of a POST, of up to 1 MB. Those of all a stream's views must fit in that too.
//
//	stream=ID, first=5   the stream to change, and how many views it has been asked for so far
//	close=2              ends view 2
//	base.0=2             the request's first view may be sent as a patch of view 2's rows
//	digest.0=...         the client has these rows of that view; if they are current, its news is an empty patch
//	types.0=code%3Dtext  the JavaScript types of that view's parameters, which only "freshet serve" reads
//
// A digest is the first 18 bytes, in base64, of the SHA-256 of the rows' canonical JSON (RFC 8785), in which integers
// keep all their digits. A page on plain HTTP, other than on localhost, cannot make one, and gets whole results.
//
// A change passes through middleware and Args like any request. It gets status 409 if its Cookie or Authorization is
// not the stream's, if Args gives it other arguments than it gives the stream's own request, or if it has reached
// another server. The client then opens a new stream with digests, so a balancer needs no sticky sessions.
//
// # When Args runs again
//
// If it returns other arguments, the view moves to them with a patch, or ends with status 409 if it cannot. If it
// refuses, that view ends and the others go on. If it fails or panics, the view ends with status 500, and the stream
// ends by the next heartbeat. The Args of one stream have 30 seconds together, after which all its views fail. A stream
// with no view left ends.
//
// When the server ends a view with a refusal, the browser module connects once more, in case it has newer credentials.
// While all the views of all its tabs are refused, it asks again at the Recheck interval.
package live
