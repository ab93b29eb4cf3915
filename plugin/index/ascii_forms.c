/* What SAI's `ascii` option makes of each character. No property of Unicode gives this, so the table
 * records the answers of Apache Cassandra 5.0. */
#include "functions.h"

/* The forms of consecutive characters, with spaces between. A backquote stands for none. */
typedef struct run {
    int32_t first;
    const char *forms;
} run;

static const run runs[] = {
    {0x00ab, "\" ` ` ` ` ` ` 2 3 ` ` ` ` ` 1 ` \" ` ` ` ` A A A A A A AE C E E E E I I I I D N O O O O O"},
    {0x00d8, "O U U U U Y TH ss a a a a a a ae c e e e e i i i i d n o o o o o ` o u u u u y th y A a A a"},
    {0x0104, "A a C c C c C c C c D d D d E e E e E e E e E e G g G g G g G g H h H h I i I i I i I i I i"},
    {0x0132, "IJ ij J j K k q L l L l L l L l L l N n N n N n n N n O o O o O o OE oe R r R r R r S s S s"},
    {0x015e, "S s S s T t T t T t U u U u U u U u U u U u W w Y y Y Z z Z z Z z s b B B b ` ` O C c D D D"},
    {0x018c, "d ` E A E F f G ` hv I I K k l ` M N n O O o ` ` P p ` ` ` ` ` t T t T U u ` V Y y Z z"},
    {0x01bf, "w ` ` ` ` DZ Dz dz LJ Lj lj NJ Nj nj A a I i O o U u U u U u U u U u e A a A a AE ae G G G G"},
    {0x01e8, "K k O o O o ` ` j DZ Dz dz G g HV W N n A a AE ae O o A a A a E e E e I i I i O o O o R r R"},
    {0x0213, "r U u U u S s T t Z z H h N d OU ou Z z A a E e O o O o O o O o Y y l n t j db qp A C c L T"},
    {0x023f, "s z ` ` B U V E e J j Q q R r Y y a ` ` b o c d d e a a e e e e j g g G ` ` h h ` i ` I l l"},
    {0x026d, "l ` m m m n n N o OE ` ` ` ` ` r r r r R R s ` j ` ` t t u ` v v w y Y z z ` ` ` ` ` C ` B e"},
    {0x029b, "G H j k L q ` ` dz ` dz ts ` tc ` ls lz ` ` h h"},
    {0x1d00, "A AE ae B C D D E e i J K L M N O O ` ` ` oe OU o o P R R T U ` ` ` V W Z"},
    {0x1d62, "i r u v ` ` ` ` ` ue b d f m n p r r s t z g ` g th I i p U ` b d f g k l m n p r s ` v x z"},
    {0x1d8f, "a ` d e e e a i o ` u"},
    {0x1e00, "A a B b B b B b C c D d D d D d D d D d E e E e E e E e E e F f G g H h H h H h H h H h I i"},
    {0x1e2e, "I i K k K k K k L l L l L l L l M m M m M m N n N n N n N n O o O o O o O o P p P p R r R r"},
    {0x1e5c, "R r R r S s S s S s S s S s T t T t T t T t U u U u U u U u U u V v V v W w W w W w W w W w"},
    {0x1e8a, "X x X x Y y Z z Z z Z z h t w y a f s s SS ` A a A a A a A a A a A a A a A a A a A a A a A a"},
    {0x1eb8, "E e E e E e E e E e E e E e E e I i I i O o O o O o O o O o O o O o O o O o O o O o O o U u"},
    {0x1ee6, "U u U u U u U u U u U u Y y Y y Y y Y y LL ll V ` Y y"},
    {0x2010, "- - - - - ` ` ` ' ' ' ' \" \" \""},
    {0x2032, "' \" ` ' \" ` ^ ' ' ` !! ` ` ` ` ` ` ` / [ ] ?\? ?! !? ` ` ` ` * ; ` ` % ~"},
    {0x2070, "0 i ` ` 4 5 6 7 8 9 + - = ( ) n 0 1 2 3 4 5 6 7 8 9 + - = ( ) ` a e o x a"},
    {0x2184, "c"},
    {0x2460, "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 (1) (2) (3) (4) (5) (6) (7) (8) (9) (10)"},
    {0x247e, "(11) (12) (13) (14) (15) (16) (17) (18) (19) (20) 1. 2. 3. 4. 5. 6. 7. 8. 9. 10. 11. 12. 13."},
    {0x2495, "14. 15. 16. 17. 18. 19. 20. (a) (b) (c) (d) (e) (f) (g) (h) (i) (j) (k) (l) (m) (n) (o) (p)"},
    {0x24ac, "(q) (r) (s) (t) (u) (v) (w) (x) (y) (z) A B C D E F G H I J K L M N O P Q R S T U V W X Y Z"},
    {0x24d0, "a b c d e f g h i j k l m n o p q r s t u v w x y z 0 11 12 13 14 15 16 17 18 19 20 1 2 3 4"},
    {0x24f9, "5 6 7 8 9 10 0"},
    {0x275b, "' ' \" \""},
    {0x2768, "( ) ( ) < > \" \" < > [ ] { } 1 2 3 4 5 6 7 8 9 10 1 2 3 4 5 6 7 8 9 10 1 2 3 4 5 6 7 8 9 10"},
    {0x2c60, "L l L P R a t H h K k Z z ` M a ` v W w v H h ` e ` o E j"},
    {0x2e28, "(( ))"},
    {0xa728, "TZ tz ` ` ` ` ` ` F S AA aa AO ao AU au AV av AV av AY ay c c K k K k K k L l L l O o O o OO"},
    {0xa74f, "oo P p P p P p Q q Q q R r ` ` V v VY vy Z z ` ` TH th V"},
    {0xa779, "D d F f G G g L l R r s S T"},
    {0xa7fb, "F p M I M"},
    {0xfb00, "ff fi fl ffi ffl ` st"},
    {0xff01, "! \" # $ % & ' ( ) * + , - . / 0 1 2 3 4 5 6 7 8 9 : ; < = > ? @ A B C D E F G H I J K L M N"},
    {0xff2f, "O P Q R S T U V W X Y Z [ \\ ] ^ _ ` a b c d e f g h i j k l m n o p q r s t u v w x y z {"},
    {0xff5d, "} ~"},
};

weft_bytes ascii_form(int32_t character) {
    const run *found = runs;
    for (size_t count = WEFT_COUNT(runs); count > 1; count -= count / 2)
        if (found[count / 2].first <= character)
            found += count / 2;
    const char *form = found->forms;
    for (int32_t at = found->first; *form && at < character; at++) {
        form += strcspn(form, " ");
        form += *form == ' ';
    }
    bool known = character >= found->first && *form && *form != '`';
    return known ? weft_bytes_of(form, strcspn(form, " ")) : WEFT_NULL;
}
