//go:build unix

package command

import (
	"strings"
	"testing"

	"github.com/freshet-db/freshet/e2e/internal/browsertest"
	"github.com/freshet-db/freshet/internal/testkit"
)

func TestAJavaScriptValueKeepsItsTypeOrIsRefused(t *testing.T) {
	browser := browsertest.Start(t)
	database, file, _ := testkit.ServedFiles(t, "-- name: Echo\nSELECT typeof(:v) AS type, :v AS v")
	url := startServer(t, process(t, "serve", "--listen", "127.0.0.1:0", database, file))
	tab := browser.Open(url+"client.js", 400, 300) // any page of the server's origin
	tab.Await(`void import("/client.js").then(({ connect }) => (window.live = connect("/")))`, `null`)
	// All stay subscribed, so values that are spelled alike meet on one connection.
	tab.Await(`void (window.echo = (v) => {
		const view = live.view("Echo", { v });
		view.subscribe(() => {});
		return view.getSnapshot();
	})`, `null`)
	for typ, values := range map[string][]string{
		"text":    {`"1.10"`, `"NULL"`, `"3e41"`, `"'tis'"`, `"7"`, `"x'00'"`, `""`, `"''"`, `" a+b&c=%41#?;\n"`, `"\ufeff水😀\0\u2028"`},
		"integer": {`7`, `-9007199254740991`, `9223372036854775807n`, `-9223372036854775808n`},
		"real":    {`1.1`, `3e41`, `1e20`, `5e-324`, `2 ** 60`, `Infinity`, `-Infinity`},
		"null":    {`null`},
	} {
		tab.Await(`[`+strings.Join(values, ",")+`].map((v) => [v, echo(v).rows[0]])
			.filter(([v, row]) => row?.type !== "`+typ+`" || row.v !== v).map(([v]) => String(v))`, `[]`)
	}
	tab.Await(`[true, false, 7n, Uint8Array.of(0, 255), new Uint8Array(), { $blob: "0a" }].map((v) => echo(v).rows[0])`, `[
		{"type": "integer", "v": 1}, {"type": "integer", "v": 0}, {"type": "integer", "v": 7},
		{"type": "blob", "v": {"$blob": "00ff"}}, {"type": "blob", "v": {"$blob": ""}}, {"type": "blob", "v": {"$blob": "0a"}}]`)
	for value, fault := range map[string]string{
		`undefined`:          `missing`,
		`NaN`:                `not a number`,
		`2n ** 63n`:          `not an integer of 64 bits`,
		`"\ud83d"`:           `a string with a lone surrogate`,
		`{ $blob: "0" }`:     `not a blob`,
		`new Date(0)`:        `of type "Date"`,
		`[7]`:                `a list`,
		`new ArrayBuffer(1)`: `of type "ArrayBuffer"`,
	} {
		tab.Await(`[echo(`+value+`).error].map(({ status, message }) => [status, message.startsWith('parameter "v" is `+fault+`')])`, `[[400, true]]`)
	}

	tab.Await(`void (new EventSource("/Echo?v=1.10").onmessage = ({ data }) => (window.plain = JSON.parse(data)))`, `null`)
	tab.Await(`plain.rows`, `[{"type": "real", "v": 1.1}]`)
}

func TestDemoInChromium(t *testing.T) {
	browser, texts := browsertest.Start(t), browsertest.Texts
	url := startServer(t, process(t, "demo", "--web"))
	tab := browser.Open(url, 1440, 830)
	tab.Await(`(window.first = document.querySelector("#board").textContent).includes("user-")`, `true`)
	tab.Await(`document.querySelector("#board").textContent !== first`, `true`)
	tab.Await(`frames[0].document.querySelectorAll(".box.busy").length > 3`, `true`)
	tab.Screenshot("demo.png")

	inspector := browser.Open(url+"inspect/", 1000, 830)
	inspector.Await(texts(".badge"), `["incremental", "incremental"]`)
	inspector.Await(texts(".box.busy")+`.length > 3`, `true`)
	inspector.Screenshot("inspector.png")
}
