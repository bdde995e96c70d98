package text

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/chatfold/chatfold/server/internal/text/phrases"
)

// piece is a stored piece. Once checked it never changes, and neither do the pieces under it.
type piece struct {
	at      address
	encoded string
	parts   []part // nil until it is parsed
	size    int
	hash    hash
	checked bool // the size and the hash are known
}

// part is a literal and the reference after it. A piece's last part has no reference.
type part struct {
	literal string
	at      address
	size    int
	piece   *piece
}

// Recipe is a row's recipe, with the name of that row.
type Recipe struct {
	Data []byte
	Row  string
}

// rootOf returns the piece in a recipe.
func rootOf(recipe []byte) (encoded string, err error) {
	if len(recipe) <= recipeHead || !IsRecipe(recipe) {
		return "", ErrDamaged
	}
	text, err := phrases.Lengthen(recipe[recipeHead:])
	if err != nil || text == "" {
		return "", ErrDamaged
	}
	return text[1:], nil
}

// SizeOf is about the length of a recipe's text, before anything is checked.
func SizeOf(recipe []byte) (size int) {
	encoded, _ := rootOf(recipe)
	in := input{rest: encoded}
	for size = len(in.sized()); in.rest != ""; size += len(in.sized()) {
		_, _ = in.signed(), in.number()
		size += int(min(in.number(), 1<<32))
	}
	return size
}

// Fetch calls each for those of a workflow's packs that exist. Their data need be valid only during the call.
type Fetch func(ids []int64, each func(id int64, data []byte) error) error

// Reader turns the recipes of one workflow into texts. It keeps the packs that it has loaded, so texts that
// share a piece load and check it once. It has one user at a time, and is of no use after an error.
type Reader struct {
	packs  map[int64][]piece
	weight int
	hasher hasher
}

// Weight is about how many bytes the reader and its texts hold.
func (r *Reader) Weight() int { return r.weight }

// Read loads and checks some texts. It fetches once for each level of references that leads to other packs.
func (r *Reader) Read(recipes []Recipe, fetch Fetch) ([]Text, error) {
	if r.packs == nil {
		r.packs = map[int64][]piece{}
	}
	texts := make([]Text, len(recipes))
	roots := make([]piece, len(recipes))
	var unlinked []*part
	for i, recipe := range recipes {
		encoded, err := rootOf(recipe.Data)
		if err != nil {
			return nil, err
		}
		roots[i] = piece{at: address{pack: math.MaxInt64}, encoded: encoded}
		texts[i] = Text{root: &roots[i], spelled: Quoting(recipe.Data[1])}
		if unlinked, err = roots[i].parse(unlinked); err != nil {
			return nil, err
		}
	}
	if err := r.link(unlinked, fetch); err != nil {
		return nil, err
	}
	for i, recipe := range recipes {
		if !r.check(&roots[i]) || seal(recipe.Row, texts[i].spelled, roots[i].hash) != [sealSize]byte(recipe.Data[2:]) {
			return nil, ErrDamaged
		}
	}
	return texts, nil
}

// parse fills in the parts, and appends those with a reference to unlinked.
func (p *piece) parse(unlinked []*part) ([]*part, error) {
	in := input{rest: p.encoded}
	p.parts = []part{{literal: in.sized()}}
	for pack := int64(0); in.rest != ""; {
		pack += in.signed()
		last := &p.parts[len(p.parts)-1]
		last.at, last.size = address{pack, int(in.number())}, int(in.number())
		if pack < 1 || !last.at.before(p.at) {
			return nil, ErrDamaged // which rules out a cycle
		}
		p.parts = append(p.parts, part{literal: in.sized()})
	}
	for i := range len(p.parts) - 1 {
		unlinked = append(unlinked, &p.parts[i])
	}
	return unlinked, in.err
}

// link follows references until every one leads to a parsed piece.
func (r *Reader) link(unlinked []*part, fetch Fetch) (err error) {
	for len(unlinked) > 0 {
		var waiting []*part
		lacking := map[int64]bool{}
		for len(unlinked) > 0 {
			reference := unlinked[len(unlinked)-1]
			unlinked = unlinked[:len(unlinked)-1]
			pack, loaded := r.packs[reference.at.pack]
			if !loaded {
				waiting, lacking[reference.at.pack] = append(waiting, reference), true
				continue
			}
			if reference.at.index >= len(pack) {
				return ErrDamaged
			}
			reference.piece = &pack[reference.at.index]
			if reference.piece.parts != nil {
				continue
			}
			if unlinked, err = reference.piece.parse(unlinked); err != nil {
				return err
			}
		}
		if err := r.load(slices.Sorted(maps.Keys(lacking)), fetch); err != nil {
			return err
		}
		unlinked = waiting
	}
	return nil
}

// load fetches packs. Decompressing them is the longest part of a read, so it runs beside the fetching.
func (r *Reader) load(ids []int64, fetch Fetch) error {
	const perPiece, mostAtOnce = 192, 4
	if len(ids) == 0 {
		return nil
	}
	var unpacking errgroup.Group
	unpacking.SetLimit(mostAtOnce)
	loaded := make([][]piece, len(ids)) // a pack that does not come has no pieces
	var waiting []func() error
	start := func() {
		jobs := waiting
		waiting = nil
		unpacking.Go(func() (err error) {
			for i := 0; i < len(jobs) && err == nil; i++ {
				err = jobs[i]()
			}
			return err
		})
	}
	err := fetch(ids, func(id int64, data []byte) error {
		place, asked := slices.BinarySearch(ids, id)
		if !asked {
			return ErrDamaged
		}
		data = bytes.Clone(data)
		r.weight += len(data) + unpackedSize(data)
		waiting = append(waiting, func() (err error) {
			loaded[place], err = unpack(id, data)
			return err
		})
		if len(waiting) == packsToAJob {
			start()
		}
		return nil
	})
	start()
	err = cmp.Or(unpacking.Wait(), err)
	for i, id := range ids {
		r.packs[id] = loaded[i]
		r.weight += perPiece * len(loaded[i])
	}
	return err
}

// packsToAJob keeps the cost of starting a goroutine small beside its work.
const packsToAJob = 16

func unpack(id int64, data []byte) ([]piece, error) {
	encoded, err := piecesOf(data)
	pack := make([]piece, len(encoded))
	for i := range pack {
		pack[i] = piece{at: address{id, i}, encoded: encoded[i]}
	}
	return pack, err
}

// check works out a linked piece's hash and size, and reports whether its references state the right sizes.
func (r *Reader) check(p *piece) bool {
	if p.checked {
		return true
	}
	size := 0
	for _, part := range p.parts {
		if part.piece != nil && (!r.check(part.piece) || part.piece.size != part.size) {
			return false
		}
		size += len(part.literal) + part.size
	}
	for _, part := range p.parts {
		r.hasher.literal(part.literal)
		if part.piece != nil {
			r.hasher.part(part.piece.hash, part.size)
		}
	}
	p.size, p.hash, p.checked = size, r.hasher.sum(), true
	return true
}
