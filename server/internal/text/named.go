package text

import (
	"context"

	"github.com/chatfold/chatfold/server/internal/store"
)

// LoadNamed calls use with the index and the text of each of some rows that a workflow has, in no order.
func (s *Service) LoadNamed(ctx context.Context, workflow int64, names []store.TextName, use func(int, Text)) error {
	tx := s.store.Unlocked(workflow)
	listed, indexes, err := tx.NamedRows(ctx, names)
	if err != nil {
		return err
	}
	loader := s.Loader(ctx, workflow)
	defer loader.Close()
	all := func(store.TextRow) bool { return true }
	return inBatches(ctx, tx, listed, all, func(batch []store.TextRow) error {
		var recipes []Recipe
		var recipeIndexes []int
		for i, row := range batch {
			if IsRecipe(row.Data) {
				recipes, recipeIndexes = append(recipes, Recipe{row.Data, RowName(workflow, row)}), append(recipeIndexes, indexes[i])
			} else if err := useFormat1(ctx, row, func(text Text) { use(indexes[i], text) }); err != nil {
				return err
			}
		}
		indexes = indexes[len(batch):]
		texts, err := loader.Texts(ctx, tx, recipes)
		for i, text := range texts {
			use(recipeIndexes[i], text)
		}
		return err
	})
}

func useFormat1(ctx context.Context, row store.TextRow, use func(Text)) error {
	held := newMemory(ctx)
	defer held.Release()
	if err := held.Take(row.Size + len(row.Data)); err != nil {
		return err
	}
	whole, err := OfFormat1(row)
	if err == nil {
		use(Uncut(whole))
	}
	return err
}
