package main

func Example() {
	main()
	// Output:
	// GORM creates: [{website 2}]
	// goose drops a unique column: [{website 2} {app 0}]
	// GORM updates: [{website 1} {app 1}] Review
	// AutoMigrate copies tasks: [{website 1} {app 1}] Review
	// GORM deletes and creates: [{website 0} {app 2}] Review Ship
	// goose copies projects: [{WEBSITE 0} {APP 2}] Review Ship
	// the view is incremental
}
