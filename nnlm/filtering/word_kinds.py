"""The kinds of Chinese and English words, and how readily each follows another."""

import numpy as np

EDGE, HAN, LATIN, NUMBER, SIGN = range(5)
# Bars part the kinds. A Chinese kind lists words, or jieba's tags, whose first letters also count.
MARKS = "， , ； ; | 、 | 。 ． . ！ ! ？ ? | ： : | “ ‘ 《 （ ( 【 [ | ” ’ 》 ） ) 】 ]"
CHINESE = (
    "n | nr ns nt nz j | v | vn | d ad zg | r | m | q | p | a z | b | c | f | t s | i l | "
    "的 之 | 了 过 着 | 地 得 | 吗 呢 吧 啊 呀 啦 么 嘛 | 等 们 | 是 有 没有 | 在 从 把 被 给 对 | "
    "和 与 或 及 | 我 你 他 她 我们 你们 他们 | 什么 哪些 哪个 哪里 多少 谁 哪 | "
    "怎么 如何 怎样 为什么 | 这 那 这个 那个 这些 这种 一个 一种 | "
    "要 能 会 可以 想 应该 应当 必须 | 不 很 太 最 更 非常 | 就 都 也 还 才 又"
)
ENGLISH = (
    "the a an its their his her our my your | of | in on at by for with from into | to | "
    "and or but | is are was were be been | has have had will would can could may not | "
    "he she it they we you I there | that which who when where while as than | this these some all"
)
FIRST_OWN = SIGN + 2 + MARKS.count("|")
# English also has its listed words with a capital, other such words, and -ed, -ing, -ly and -s.
OPENER, CAPITAL, ENGLISH_ENDINGS = (FIRST_OWN + ENGLISH.count("|") + n for n in (1, 2, 3))

# The evidence of a column's kind after a row's, in thirds of a bit, from `a` for -4 to `z`. They
# were counted on news, captions and questions, and on Wikipedia, with some clauses standing alone.
CHINESE_PAIRS = """
    bonlhbbbboklqljmpnhollqjqpbcibdmngsotulll kmjmpnqnonpmlmlmjjjllnjmllnmmopmmogmoijkn
    foxntiolonwlgkkkffplhijllilcidoklpeegeiel hlkivmnljhojgfcjdxzgegdhlegbfcecchbdgcccd
    joswxffhgimkpggkmisiijlikkgdjeijgmkdfknjm dnomebbbbnilonkqqjirmnvjonbbgbdmomrhjpomq
    cqpnjbcddmcoqmpkhhhhpqghiobcjdegfedegffne xinjjbbdclmgjgfhleelginglkbbfbcgickhjhhdh
    bqrppbdcgwdlrjklmkjnjnjlokbekfgfkfoihkihi bpwojbcbdhgmplklknhmoollnqbcidefkksdglhng
    mlmlnpopjsnkklmnkjkoimlmnkphlfsllpkcdghkn lljklopoqmnljmnmjhkmmlkplmohinqnnpfjnfnln
    iojkokplnmnnolnmmihklmiommnjijonmoglofijm llkmiomnnmkmmlmloljmmmjmklntnplkmlnnjmkoj
    lljjkopoikmojlpkjgikmkkojlmnimpjipghhfijl hlhlikjjkijkjpnonifqqlkjknmlrjkrqlkijkoon
    ilhjgkfmmkhnjnonjkhkmmlilopgjpjnnkffmnoop klhsmplmilonmlkkijjkmmgnnklfjkfkligfigihl
    kmokpqnolonnlknjmolgnlfojnmikjkkjjdllhjhj gnotmddelqcnqlmmojijnofioofkjkefifonflfld
    mkhjjnopihmnjmnliiiikhlgilsnvtkjhldhefhil gmjhjhmggkkpkmpighjmkqifjpogmfplhidefkifh
    hlmjfneddkdklolppijqmmrimohikegoriuffppsp lkeikrgoeihjioknhmgillihhkrkidfokhiilknoq
    jnhngphjoikllonojkgmkohloknjmfgnnjlkljnmp ojffksoriiojgklliggjhgmlhlqkusnojmgllglnn
    hnmjijckcmhqmloklmidophimnccgmclceegekfhg lmpphndogphlmjlmqrklopfioqggjpfilfqimsnmi
    ljigkjjlklmkkrlpijjiljjjjnjpmjkjkljqjiops ucdejjgxfdgedccfdbfdefdhdjeejmgjcdddmdeie
    jlfmhmenggkpiloklnkknoigmpjkughinfneggjlp eklkegcfimdkllknppjnmlgfkmihhiejneozotlrc
    bnnncbbbcmbnqnmmrnohmndjsmckmhihgerncpdid borolbcbeodoqlpjolihopejlnddmdedgdngeodjd
    gicdhfcigefheoiroiiljlqlolsejdgpqlehlpvut njcbefcqdfcqjlmkdfkjogeheegihqeqeecdgctok
    fkdefcdjfddidsomohjrhfdhhjhovlghogqdfhtnp dmgffcceelcqkklqjpljoomhkmddjieqlkifhdmop
    bldcefeefffhgsmoiherllmfhlhfophqrnekpmmqg cigcfgdbffdikrholqegxoheglbejelmkdedednke
    ckeeiddbfhfhhqirkieoninehobdrefvsmdfgeytk
"""
ENGLISH_PAIRS = """
    bmglkbmbegeichemggmmjyrhlkg omlmmommmmmmmmmmmmmmmmlmmmm llmjmnmonnmkqnonmmmojbhkmlo
    pmleprmqmnuemlnnigkjddliien nmlqonmomuthfjimlkjkhpoikkk cmlnmbmbcfendmiskksrodnlqok
    mmmmmmmmmmmmmmmmmmmmmmmmmmm xmbfmcmbdiibbbbbbbbbbyqbbbb xmjlufmdknlndihfegpkppmfkjh
    dplushmbggqjelembfinijpknoj qmhektmtqmleimlqpojnghfljik cmqnkbmbccdbbbcbbcbbbbojnmn
    cmmnkcmcfdcsbbbcbcgisdohmjm cmmrjcmcgedsbcddbchkrengojl dmpojcmbjddqbdbcpmgjoclfjlj
    emnnmembfgdnejiblnpkoenooon emnjjemcndcoeiibbofilbgvnui dmohgemegeemcgmcureenbcrksi
    hmlcihmlkgddcjkfwvfiibbsgom cmmlnfmckfbqiihbprwgqfkonnm gmoigjmhkfgkohhgonhhjchklkr
    emoriemcedfmgdcdqolfqenmlmn mlknppmonqqgmllonnhjidpmjil imlikkmlniiogttkefmqnbielol
    jmmillmlokjpmopljjmmocikjlo imnojkmlliijiomjklimjbhupll nmkfmpmqspnjqpopopkojbemmli
"""


def numbered(kinds: str, first: int) -> dict[str, int]:
    groups = enumerate(kinds.split("|"), first)
    return {member: number for number, group in groups for member in group.split()}


def evidence_table(pairs: str) -> np.ndarray:
    return (np.array([list(row.encode()) for row in pairs.split()]) - ord("m")) / 3
