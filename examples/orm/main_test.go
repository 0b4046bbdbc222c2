package main

func Example() {
	main()
	// Output:
	// GORM creates: [{website 2}]
	// goose drops a unique column: [{website 2} {app 0}]
	// GORM updates: [{website 1} {app 1}]
	// AutoMigrate copies tasks: [{website 1} {app 1}]
	// GORM deletes and creates: [{website 0} {app 2}]
	// goose copies projects: [{WEBSITE 0} {APP 2}]
	// the view is incremental
}
