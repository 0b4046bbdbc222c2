package main

import (
	"context"

	"gorm.io/gorm"

	"github.com/freshet-db/freshet/ivm"
)

// watchTasks follows a GORM query. The soft delete's condition and the rows' fields are GORM's own.
func watchTasks(ctx context.Context, db *ivm.DB, orm *gorm.DB, project uint) (*ivm.View[Task], error) {
	return ivm.WatchFunc(ctx, db, func(ctx context.Context, project uint) ([]Task, error) {
		var tasks []Task
		err := orm.WithContext(ctx).Where("project_id = ?", project).Order("id").Find(&tasks).Error
		return tasks, err
	}, project)
}
