// Command orm uses GORM and goose on Freshet's pool while two views stay live: one of SQL, and one of a GORM query.
//
// GORM's SQLite dialect imports a cgo driver, but never calls it when it is given a pool, so this
// builds and runs with CGO_ENABLED=0. Do not use glebarez/sqlite: it registers the same driver name
// as modernc.org/sqlite, and the program panics at start.
package main

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log"
	"time"

	"github.com/pressly/goose/v3"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/freshet-db/freshet/ivm"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Task is a GORM model.
type Task struct {
	ID        uint
	ProjectID uint `gorm:"index"`
	Title     string
	CreatedAt time.Time
	DeletedAt gorm.DeletedAt
}

// LaterTask is the model in a later release. AutoMigrate copies the table to add the constraint.
type LaterTask struct {
	Task
	Title    string `gorm:"not null"`
	Priority int    `gorm:"default:1"`
}

// TableName keeps it in Task's table.
func (LaterTask) TableName() string { return "tasks" }

// Summary is a row of the view.
type Summary struct {
	Name  string
	Tasks int
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	db, err := ivm.Open(ctx, ":memory:")
	if err != nil {
		return err
	}
	defer db.Close()

	orm, err := gorm.Open(sqlite.New(sqlite.Config{Conn: db.SQL()}))
	if err != nil {
		return err
	}
	scripts, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	migrator, err := goose.NewProvider(goose.DialectSQLite3, db.SQL(), scripts)
	if err != nil {
		return err
	}
	migrate := func() error {
		_, err := migrator.UpByOne(ctx)
		return err
	}
	if err := migrate(); err != nil {
		return err
	}
	if err := orm.AutoMigrate(&Task{}); err != nil {
		return err
	}

	view, err := ivm.Watch[Summary](ctx, db, `
		SELECT name, (SELECT count(*) FROM tasks WHERE project_id = projects.id AND deleted_at IS NULL) AS tasks
		  FROM projects ORDER BY id`)
	if err != nil {
		return err
	}
	defer view.Close()
	appTasks, err := watchTasks(ctx, db, orm, 2)
	if err != nil {
		return err
	}
	defer appTasks.Close()

	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"GORM creates", func() error {
			return orm.Create([]Task{{ProjectID: 1, Title: "Write"}, {ProjectID: 1, Title: "Review"}}).Error
		}},
		{"goose drops a unique column", migrate},
		{"GORM updates", func() error { return orm.Model(&Task{ID: 2}).Update("project_id", 2).Error }},
		{"AutoMigrate copies tasks", func() error { return orm.AutoMigrate(&LaterTask{}) }},
		{"GORM deletes and creates", func() error {
			return orm.Transaction(func(tx *gorm.DB) error {
				if err := tx.Delete(&LaterTask{}, 1).Error; err != nil {
					return err
				}
				return tx.Create(&LaterTask{Task: Task{ProjectID: 2}, Title: "Ship", Priority: 3}).Error
			})
		}},
		{"goose copies projects", migrate},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		rows, err := view.Rows(ctx)
		if err != nil {
			return err
		}
		tasks, err := appTasks.Rows(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %v", step.name, rows)
		for _, task := range tasks {
			fmt.Print(" ", task.Title)
		}
		fmt.Println()
	}
	fmt.Println("the view is", view.Explain().Mode())
	return nil
}
