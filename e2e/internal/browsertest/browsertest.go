// Package browsertest drives Chromium for the tests of Freshet's pages.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = time.Minute

// Browser is a headless Chromium that lasts as long as a test.
type Browser struct {
	t   *testing.T
	ctx context.Context
}

// Start starts the Chromium on PATH. Without one it skips the test, unless FRESHET_NEED_BROWSER is set.
func Start(t *testing.T) *Browser {
	t.Helper()
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path == "" {
			path, _ = exec.LookPath(name)
		}
	}
	if path == "" {
		require.Empty(t, os.Getenv("FRESHET_NEED_BROWSER"), "there is no Chromium on PATH")
		t.Skip("this test needs Chromium, and there is none on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium will not start as root without it
		chromedp.IgnoreCertErrors,                      // of the tests' own servers
		chromedp.Flag("disable-background-timer-throttling", false), chromedp.Flag("disable-renderer-backgrounding", false),
		chromedp.WSURLReadTimeout(patience))
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Do(ctx))
	return &Browser{t, ctx}
}

// Tab is an open page.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// For returns the browser for a subtest, whose tabs close with it.
func (b *Browser) For(t *testing.T) *Browser { return &Browser{t, b.ctx} }

// Open loads a page in a window of its own, so that it counts as being in sight.
func (b *Browser) Open(url string, width, height int64) *Tab {
	b.t.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(true))
	b.t.Cleanup(cancel)
	require.NoError(b.t, chromedp.Do(ctx, chromedp.EmulateViewport(width, height), chromedp.Navigate(url)))
	return &Tab{b.t, ctx}
}

func run[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Click clicks an element with the mouse.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	_, err := run(tab, chromedp.Click(chromedp.CSS(selector)))
	require.NoError(tab.t, err)
}

// Type types into an element. "\r" is the Enter key.
func (tab *Tab) Type(selector, keys string) {
	tab.t.Helper()
	_, err := run(tab, chromedp.SendKeys(chromedp.CSS(selector), keys))
	require.NoError(tab.t, err)
}

// Await waits until a JavaScript expression has a value, which is given as JSON.
func (tab *Tab) Await(expression, want string) {
	tab.t.Helper()
	require.EventuallyWithT(tab.t, func(c *assert.CollectT) {
		got, err := run(tab, chromedp.Evaluate[string]("JSON.stringify("+expression+") ?? 'null'"))
		require.NoError(c, err)
		require.JSONEq(c, want, got, expression)
	}, patience, 25*time.Millisecond)
}

// Texts returns an expression for the text of each element that a selector finds.
func Texts(selector string) string {
	return "[...document.querySelectorAll(`" + selector + "`)].map((element) => element.textContent)"
}

// Screenshot saves a PNG in the folder that FRESHET_SCREENSHOTS names, if it names one.
func (tab *Tab) Screenshot(name string) {
	tab.t.Helper()
	if folder := os.Getenv("FRESHET_SCREENSHOTS"); folder != "" {
		image, err := run(tab, chromedp.CaptureScreenshot())
		require.NoError(tab.t, err)
		require.NoError(tab.t, os.WriteFile(filepath.Join(folder, name), image, 0o644))
	}
}
