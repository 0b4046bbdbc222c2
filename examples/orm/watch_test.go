package main

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/freshet-db/freshet/ivm"
)

type Owner struct {
	ID   uint
	Name string
}

type Note struct {
	gorm.Model
	Text    string   `gorm:"column:body"`
	Tags    []string `gorm:"serializer:json"`
	Done    bool     `gorm:"type:boolean"`
	OwnerID *uint
	Owner   *Owner
	Loud    string `gorm:"-"`
}

func (n *Note) AfterFind(*gorm.DB) error { //nolint:unparam // the signature is that of GORM's hook
	n.Loud = strings.ToUpper(n.Text)
	return nil
}

func open(t *testing.T, prepare bool) (*ivm.DB, *gorm.DB) {
	db, err := ivm.Open(t.Context(), ":memory:")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	orm, err := gorm.Open(sqlite.New(sqlite.Config{Conn: db.SQL()}), &gorm.Config{PrepareStmt: prepare, Logger: logger.Discard})
	require.NoError(t, err)
	require.NoError(t, orm.AutoMigrate(&Owner{}, &Note{}))
	return db, orm
}

// agreeing returns a check that a loop on a function's view shows what the function returns.
func agreeing[T any](t *testing.T, db *ivm.DB, fn func(context.Context, string) ([]T, error)) func(arg string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	view, err := ivm.WatchFunc(ctx, db, fn, "")
	require.NoError(t, err)
	next, stop := iter.Pull2(view.Updates(ctx))
	t.Cleanup(stop)
	last, err, _ := next()
	require.NoError(t, err)
	current := ""
	return func(arg string) {
		if arg != current {
			current = arg
			require.NoError(t, view.SetArgs(ctx, arg))
			last, err, _ = next()
			require.NoError(t, err)
		}
		version, err := view.Sync(ctx)
		require.NoError(t, err)
		for last.Version() < version {
			last, err, _ = next()
			require.NoError(t, err)
		}
		want, err := fn(ctx, arg)
		require.NoError(t, err)
		require.Equal(t, append([]T{}, want...), append([]T{}, last.Rows()...))
	}
}

func TestAWatchedQueryGivesWhatGORMDoes(t *testing.T) {
	for _, prepare := range []bool{false, true} {
		t.Run(fmt.Sprint("PrepareStmt=", prepare), func(t *testing.T) {
			db, orm := open(t, prepare)
			since := time.Now().Add(-time.Hour)
			search := func(ctx context.Context, text string) *gorm.DB {
				query := orm.WithContext(ctx).Model(&Note{}).Where("created_at > ?", since)
				if text != "" {
					query = query.Where("body LIKE ?", text+"%")
				}
				return query
			}
			checks := []func(string){
				agreeing(t, db, func(ctx context.Context, text string) (notes []Note, err error) {
					err = search(ctx, text).Joins("Owner").Order("notes.id DESC").Limit(4).Find(&notes).Error
					return notes, err
				}),
				agreeing(t, db, func(ctx context.Context, text string) (rows []map[string]any, err error) {
					err = search(ctx, text).Table("notes").Select("id, done, created_at").Order("id").Find(&rows).Error
					return rows, err
				}),
				agreeing(t, db, func(ctx context.Context, text string) (rows []map[string]any, err error) {
					err = orm.WithContext(ctx).Raw("SELECT id, done, created_at, body FROM notes WHERE body > ? ORDER BY id", text).Scan(&rows).Error
					return rows, err
				}),
				agreeing(t, db, ivm.One(func(ctx context.Context, text string) (n int64, err error) {
					err = search(ctx, text).Count(&n).Error
					return n, err
				})),
			}
			for i := range 24 {
				note := Note{Text: fmt.Sprint("ab"[i%2:][:1], i), Tags: []string{fmt.Sprint(i)}}
				if i%3 == 0 {
					note.Owner = &Owner{Name: fmt.Sprint("owner ", i)}
				}
				require.NoError(t, orm.Create(&note).Error)
				require.NoError(t, orm.Model(&Note{}).Where("id = ?", i).Update("done", true).Error)
				require.NoError(t, orm.Delete(&Note{}, "id % 4 = 0 AND id < ?", i).Error)
				for _, check := range checks {
					check([]string{"", "a", "b", ""}[i/6])
				}
			}
		})
	}
}

func TestPreloadAndWritesAreRefused(t *testing.T) {
	db, orm := open(t, true)
	require.NoError(t, orm.Create(&Note{Owner: &Owner{}}).Error)
	_, err := ivm.WatchFunc(t.Context(), db, func(ctx context.Context, _ int) (notes []Note, err error) {
		err = orm.WithContext(ctx).Preload("Owner").Find(&notes).Error
		return notes, err
	}, 0)
	require.ErrorIs(t, err, ivm.ErrUnwatchable)
	require.ErrorContains(t, err, "Joins in place of Preload")

	_, err = ivm.WatchFunc(t.Context(), db, func(ctx context.Context, _ int) ([]Note, error) {
		return nil, orm.WithContext(ctx).Create(&Note{}).Error
	}, 0)
	require.ErrorIs(t, err, ivm.ErrNotSelect)
	_, err = ivm.WatchFunc(t.Context(), db, func(ctx context.Context, id int) ([]Note, error) {
		return nil, orm.WithContext(ctx).Delete(&Note{}, id).Error
	}, 1)
	require.ErrorIs(t, err, ivm.ErrUnwatchable)
	var notes int64
	require.NoError(t, orm.Model(&Note{}).Count(&notes).Error)
	require.EqualValues(t, 1, notes)
}
