package events

import (
	"archive/zip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// zones returns one name for each distinct zone that Go ships.
func zones(t *testing.T) (names []string) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	require.NoError(t, err)
	defer archive.Close()
	seen := map[uint32]bool{}
	for _, file := range archive.File {
		if !seen[file.CRC32] {
			names = append(names, file.Name)
		}
		seen[file.CRC32] = true
	}
	require.Greater(t, len(names), 300)
	return names
}

// reading is what a zone's clocks show at an instant.
type reading struct {
	at                         time.Time
	minute, hour, day, weekday int
}

// meanings returns expressions, each with its meaning written out. Some name the days around a change.
func meanings(change time.Time) map[string]func(reading) bool {
	all := map[string]func(reading) bool{
		"*/15 * * * *":    func(r reading) bool { return r.minute%15 == 0 },
		"@hourly":         func(r reading) bool { return r.minute == 0 },
		"@daily":          func(r reading) bool { return r.minute == 0 && r.hour == 0 },
		"30 0-3,23 * * *": func(r reading) bool { return r.minute == 30 && (r.hour <= 3 || r.hour == 23) },
		"45 2 * * 6-7":    func(r reading) bool { return r.minute == 45 && r.hour == 2 && r.weekday%6 == 0 },
		"0 12 1,15,31 * WED": func(r reading) bool {
			return r.minute == 0 && r.hour == 12 && (r.day == 1 || r.day == 15 || r.day == 31 || r.weekday == 3)
		},
	}
	for weekday := 1; weekday <= 7; weekday++ {
		all[fmt.Sprint("0 9 * * ", weekday)] = func(r reading) bool { return r.minute == 0 && r.hour == 9 && r.weekday == weekday%7 }
	}
	for shift := -1; shift <= 2; shift++ {
		day := change.AddDate(0, 0, shift).Day()
		all[fmt.Sprintf("0 0,9 %d * *", day)] = func(r reading) bool { return r.minute == 0 && (r.hour == 0 || r.hour == 9) && r.day == day }
	}
	return all
}

func agreesWithBruteForce(t *testing.T, zone *time.Location, change time.Time, step time.Duration) {
	const reach = 8 * 24 * time.Hour
	start, end := change.Add(-reach), change.Add(reach)
	var readings []reading
	for at := start.Add(step); at.Before(end); at = at.Add(step) {
		local := at.In(zone)
		readings = append(readings, reading{at, local.Minute(), local.Hour(), local.Day(), int(local.Weekday())})
	}
	for expression, matches := range meanings(change) {
		times, err := parseCron(expression)
		require.NoError(t, err)
		times.zone = zone
		from := start
		for _, r := range readings {
			if !matches(r) {
				continue
			}
			if got := times.after(from); !got.Equal(r.at) {
				t.Fatalf("%q in %v after %v: got %v, want %v", expression, zone, from.In(zone), got.In(zone), r.at.In(zone))
			}
			from = r.at
		}
		require.False(t, times.after(from).Before(end), "%q in %v has a tick too many after %v", expression, zone, from)
	}
}

func TestCronAgreesWithBruteForceAtEveryChangeOfEveryZone(t *testing.T) {
	first, last, step := 2027, 2027, 15*time.Minute // every offset of the years searched is a multiple of the step
	if os.Getenv("FRESHET_LONG") != "" {
		first, last, step = 1973, 2045, 5*time.Minute
	}
	changes := 0
	for _, name := range zones(t) {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		for day := time.Date(first, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() <= last; day = day.AddDate(0, 0, 1) {
			_, before := day.In(zone).Zone()
			_, after := day.AddDate(0, 0, 1).In(zone).Zone()
			if before != after {
				changes++
				agreesWithBruteForce(t, zone, day, step)
			}
		}
	}
	assert.Greater(t, changes, 150)
	t.Logf("%d changes", changes)
}

func TestCronAtRareTimes(t *testing.T) {
	for _, c := range []struct{ expression, after, want string }{
		{"CRON_TZ=Africa/Cairo 0 9 * * FRI", "2027-04-24T00:00:00Z", "2027-04-30T09:00:00+03:00"},
		{"CRON_TZ=America/Santiago 0 9 * * SAT", "2027-09-04T09:00:00-04:00", "2027-09-11T09:00:00-03:00"},
		{"TZ=Pacific/Apia 0 9 * * FRI", "2011-12-24T00:00:00Z", "2012-01-06T09:00:00+14:00"}, // a whole Friday was skipped
		{"TZ=Europe/Paris 0 12 31 12 *", "2040-06-01T00:00:00Z", "2040-12-31T12:00:00+01:00"},
		{"TZ=Europe/Paris @yearly", "2040-12-31T12:00:00Z", "2041-01-01T00:00:00+01:00"},
		{"TZ=Europe/Paris 30 2 28 3 *", "2027-01-01T00:00:00Z", "2028-03-28T02:30:00+02:00"},
		{"TZ=Europe/Paris 0 0 29 2 *", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00+01:00"},
	} {
		times, err := parseCron(c.expression)
		require.NoError(t, err)
		after, err := time.Parse(time.RFC3339, c.after)
		require.NoError(t, err)
		assert.Equal(t, c.want, times.after(after).In(times.zone).Format(time.RFC3339), c.expression)
	}
}

func TestSundayIsAlsoSeven(t *testing.T) {
	for days, same := range map[string]string{
		"7": "0", "07": "0", "7-7": "0", "7/2": "0", "1,7": "0,1", "5-7": "0,5,6", "0-7": "0-6", "1-7": "0-6", "6-7": "0,6",
		"fri-7": "0,5,6", "SAT-SUN": "0,6", "1-7/2": "0,1,3,5", "2-7/2": "2,4,6", "SUN-7/7": "0",
	} {
		got, err := parseCron("0 9 * * " + days)
		require.NoError(t, err, days)
		want, err := parseCron("0 9 * * " + same)
		require.NoError(t, err)
		assert.Equal(t, want, got, days)
	}
	for _, days := range []string{"8", "1-8", "8-7", "7/0", "7/x", "x-7", "1-2-7", "-7", "7-", "1-7/2/2"} {
		_, err := parseCron("0 9 * * " + days)
		assert.Error(t, err, days)
	}
}

func TestWeekdaysThatTheParserKnowsKeepTheirMeaning(t *testing.T) {
	ends, known := []string{"*", "?", "0", "1", "6", "7", "sun", "SUN", "Mon", "SAT", "+2"}, 0
	for _, low := range ends {
		for _, high := range append(ends, "") {
			for _, step := range []string{"", "/1", "/2", "/7"} {
				expression := "TZ=UTC 0 9 1 * " + strings.TrimSuffix(low+"-"+high, "-") + step
				if want, err := cron.ParseStandard(expression); err == nil {
					got, err := parseCron(expression)
					require.NoError(t, err, expression)
					require.Equal(t, want, got.wall, expression)
					known++
				}
			}
		}
	}
	assert.Greater(t, known, 200)
}
