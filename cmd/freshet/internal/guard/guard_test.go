package guard_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/freshet-db/freshet/cmd/freshet/internal/guard"
)

// answer passes a request to the guard directly: there is no socket.
func answer(rules guard.Rules, method, url string, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	rules.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(response, request)
	return response
}

func TestHost(t *testing.T) {
	for host, want := range map[string]int{
		"localhost:8080": 200, "LOCALHOST.": 200, "127.0.0.1:8080": 200, "[::1]:8080": 200, "app.example:443": 200,
		"other.example:8080": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403, "192.0.2.1": 403,
	} {
		assert.Equal(t, want, answer(guard.Rules{Hosts: []string{"App.example"}}, "GET", "http://"+host+"/").Code, host)
	}
	assert.Equal(t, 200, answer(guard.Rules{Exposed: true}, "GET", "http://192.0.2.1/").Code)
	assert.Equal(t, 403, answer(guard.Rules{Exposed: true}, "GET", "http://other.example/").Code)
}

func TestOrigin(t *testing.T) {
	const url, friend = "http://localhost:8080/", "http://localhost:5173"
	rules := guard.Rules{Origins: []string{friend}}
	for origin, want := range map[string]int{"http://localhost:8080": 200, friend: 200, "http://localhost:9": 403, "https://other.example": 403, "null": 403} {
		response := answer(rules, "GET", url, "Origin", origin)
		assert.Equal(t, want, response.Code, origin)
		assert.Equal(t, origin == friend, response.Header().Get("Access-Control-Allow-Origin") != "", origin)
	}
	assert.Equal(t, 403, answer(rules, "GET", url, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image").Code)
	assert.Equal(t, 200, answer(rules, "GET", url, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").Code)

	rules.Token = "secret"
	preflight := answer(rules, "OPTIONS", url, "Origin", friend, "Access-Control-Request-Headers", "authorization,x-trace")
	assert.Equal(t, 204, preflight.Code)
	assert.Equal(t, "authorization,x-trace", preflight.Header().Get("Access-Control-Allow-Headers"))
	assert.Equal(t, "true", preflight.Header().Get("Access-Control-Allow-Credentials"))
	assert.Equal(t, 401, answer(rules, "GET", url, "Origin", friend).Code)
}

func TestBehindAProxyThatRewritesHost(t *testing.T) {
	for _, c := range []struct {
		url, site string
		want      int
	}{
		{"http://127.0.0.1:8080/client.js", "same-origin", 200},
		{"http://127.0.0.1:8080/Board", "same-origin", 200},
		{"http://127.0.0.1:8080/client.js", "", 200},
		{"http://127.0.0.1:8080/Board", "", 403},
		{"http://127.0.0.1:8080/client.js", "same-site", 403},
		{"http://127.0.0.1:8080/Board", "cross-site", 403},
		{"http://app.example/Board", "same-origin", 403}, // a name that was rebound
		{"http://app.example/client.js", "", 403},
	} {
		response := answer(guard.Rules{}, "GET", c.url, "Origin", "http://app.example", "Sec-Fetch-Site", c.site)
		assert.Equal(t, c.want, response.Code, c)
		assert.Empty(t, response.Header().Get("Access-Control-Allow-Origin"), c)
	}
}

func TestOriginsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"http://localhost:5173/": "http://localhost:5173", "HTTPS://App.example:443": "https://app.example",
		"localhost:5173": "", "*": "", "https://*.example": "", "http://app.example/page": "",
	} {
		got, err := guard.Origin(typed)
		assert.Equal(t, want, got)
		assert.Equal(t, want == "", err != nil, typed)
	}
}

func TestToken(t *testing.T) {
	rules := guard.Rules{Token: "secret", Public: "/client.js"}
	for authorization, want := range map[string]int{
		"Bearer secret": 200, "bearer secret": 200, "Basic OnNlY3JldA==": 200, // ":secret"
		"": 401, "Bearer": 401, "Bearer secre": 401, "secret": 401, "Basic c2VjcmV0Og==": 401, // "secret:"
	} {
		assert.Equal(t, want, answer(rules, "GET", "http://localhost/Board", "Authorization", authorization).Code, authorization)
	}
	assert.Equal(t, 200, answer(rules, "GET", "http://localhost/client.js").Code)
	assert.Contains(t, answer(rules, "GET", "http://localhost/", "Accept", "text/html").Header().Get("WWW-Authenticate"), "Basic")
}
